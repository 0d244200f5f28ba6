import java.io.File;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.gradle.api.*;
import org.gradle.api.artifacts.*;
import org.gradle.api.file.*;
import org.gradle.api.invocation.Gradle;
import org.gradle.api.tasks.*;
import org.gradle.api.tasks.testing.Test;
import org.gradle.util.internal.GUtil;

/** Gives a project its class paths sooner. init.gradle calls this, unless the command is the plain one. */
public class ClassPaths implements Action<Gradle> {
    final List<File> archived = files(System.getProperty("benchseal.jars"));
    /** The jars that seed.sh resolved. bin/gradle names the file after the build's own, so an edited build finds none. */
    final File store = new File(System.getProperty("benchseal.resolved"));
    final Properties resolved = store.exists() ? GUtil.loadProperties(store) : new Properties();

    public void execute(Gradle gradle) {
        gradle.rootProject(root -> root.getPluginManager().withPlugin("java", java -> useResolved(root)));
        gradle.afterProject(project -> project.getTasks().withType(Test.class).configureEach(this::useArchive));
    }

    /** Sets the paths as the Java plugin has just done, but with `jars`. The build script may still change them. */
    void useResolved(Project project) {
        var sets = project.getExtensions().getByType(SourceSetContainer.class);
        SourceSet main = sets.getByName("main"), test = sets.getByName("test");
        main.setCompileClasspath(jars(project, "compileClasspath"));
        main.setAnnotationProcessorPath(jars(project, "annotationProcessor"));
        test.setCompileClasspath(project.files(main.getOutput(), jars(project, "testCompileClasspath")));
        test.setAnnotationProcessorPath(jars(project, "testAnnotationProcessor"));
        test.setRuntimeClasspath(project.files(test.getOutput(), main.getOutput(), jars(project, "testRuntimeClasspath")));
    }

    /** A configuration's jars: the stored ones if it asks for the same libraries, and for nothing else. */
    FileCollection jars(Project project, String name) {
        var configuration = project.getConfigurations().getByName(name);
        return project.files((Callable<Object>) () -> {
            var wanted = List.copyOf(configuration.getAllDependencies());
            if (!wanted.stream().allMatch(ExternalModuleDependency.class::isInstance)) return configuration;
            var key = name + wanted.stream().map(it -> Arrays.asList(it.getGroup(), it.getName(), it.getVersion())).toList();
            if (Boolean.getBoolean("benchseal.seeding")) {
                resolved.put(key, configuration.getAsPath());
                GUtil.saveProperties(resolved, store);
            }
            return resolved.containsKey(key) ? files(resolved.getProperty(key)) : configuration;
        });
    }

    /**
     * The tests' JVM can map JUnit and AssertJ from an archive only if their jars lead its class path.
     * They lead if the task's folders hold only classes without a package, since those hide nothing in a jar.
     */
    void useArchive(Test task) {
        task.setClasspath(task.getProject().files(task.getClasspath().getElements().map(elements -> {
            var given = elements.stream().map(FileSystemLocation::getAsFile).toList();
            var names = given.stream().filter(File::isDirectory).flatMap(folder -> Stream.of(folder.list()));
            return names.allMatch(name -> name.endsWith(".class")) && given.containsAll(archived) ? List.of(archived, given) : given;
        })));
        task.doFirst(new Action<Task>() { // Gradle refuses a lambda here.
            public void execute(Task same) {
                var leading = task.getClasspath().getFiles().stream().limit(archived.size()).toList();
                if (leading.equals(archived)) task.jvmArgs("@/opt/benchseal/cache/tests.options");
            }
        });
    }

    static List<File> files(String path) {
        return path.isEmpty() ? List.of() : Stream.of(path.split(":")).map(File::new).toList();
    }
}
