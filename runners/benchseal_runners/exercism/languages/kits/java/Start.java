/** Starts Gradle, which would open each jar on the class path again. It finds them all in its own folder. */
public class Start {
    public static void main(String[] arguments) {
        System.setProperty("java.class.path", "");
        org.gradle.launcher.Main.main(arguments);
    }
}
