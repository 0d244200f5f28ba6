#!/bin/bash
set -e
cache=/opt/benchseal/cache
mkdir -p src/{main,test}/java
cat > build.gradle <<'GRADLE'
plugins { id "java" }
repositories { mavenCentral() }
dependencies {
    testImplementation platform("org.junit:junit-bom:5.10.0")
    testImplementation "org.junit.jupiter:junit-jupiter", "org.assertj:assertj-core:3.25.1"
}
test {
    useJUnitPlatform()
    ignoreFailures = true
    testLogging { exceptionFormat = "full"; events = ["passed", "failed", "skipped"] }
    jvmArgs "-XX:DumpLoadedClassList=tests.classes"
    doLast { file("jars").text = classpath.filter { it.file }.asPath }
}
GRADLE
cat > src/main/java/Warm.java <<'JAVA'
record Warm(String word) {
    enum Size { SHORT, LONG }
    int length(Size size) {
        var lengths = new java.util.HashMap<String, Integer>();
        for (String part : word.split("[ ,]+")) lengths.merge(part, part.length(), Integer::sum);
        switch (size) {
            case SHORT: return lengths.size();
            default: throw new IllegalStateException(String.format("%s", size));
        }
    }
    static java.util.List<Warm> all() { return java.util.stream.Stream.of("a").map(w -> new Warm(w + 1)).toList(); }
}
JAVA
cat > src/test/java/WarmTest.java <<'JAVA'
import static org.assertj.core.api.Assertions.*;
import org.junit.jupiter.api.Test;

class WarmTest {
    @Test void passes() { assertThat(Warm.all()).containsExactly(new Warm("a1")); }
    @Test void throwing() {
        assertThatExceptionOfType(ArithmeticException.class).isThrownBy(() -> Math.floorDiv(1, 0)).withMessage("/ by zero");
    }
    @Test void fails() { assertThat(1).isEqualTo(2); }
}
JAVA

# The JVM refuses an archive if jars on the class path name each other, so one empty jar names them all.
# Not sshd's: Java would start their file systems, and a cryptography library with them.
{
    echo Main-Class: Start
    echo Add-Exports: jdk.compiler/com.sun.tools.javac.{api,util}
    echo Add-Opens: java.base/java.{lang,lang.invoke,util}
    echo -n Class-Path:
    (cd $cache && printf '  %s\n' ../java/share/gradle-*/lib/{,plugins/}*.jar | grep -v /sshd-)
} > manifest
lib=$(echo $cache/../java/share/gradle-*/lib)
javac -proc:none -d classes -cp "$lib/*:$lib/plugins/*" $cache/*.java
jar --create --file $cache/gradle.jar --manifest manifest -C classes .

echo -XX:DumpLoadedClassList=gradle.classes -Dbenchseal.jars=unknown > $cache/archive.options
gradle --init-script $cache/init.gradle test
[[ -s /report/tests ]]

# This jar leads the tests' class path. The JVM knows it by its inode, so each copy of Gradle's home links to one.
worker=$(echo "$GRADLE_USER_HOME"/caches/*/workerMain/gradle-worker.jar)
mv "$worker" $cache/worker.jar
ln -s $cache/worker.jar "$worker"

archive() {
    java -Xshare:dump -XX:+UseG1GC -Xmx512m -Xlog:disable -cp "$2" \
        -XX:SharedClassListFile=$1.classes -XX:SharedArchiveFile=$cache/$1.jsa
}
archive gradle $cache/gradle.jar
# Gradle puts its JUnit launcher after the task's folders, so the classes built on it cannot be archived.
sed -i '/^org.gradle.*junit/Id' tests.classes
archive tests "$cache/worker.jar:$(< jars)"
echo "-XX:SharedArchiveFile=$cache/gradle.jsa -Dbenchseal.jars=$(< jars)" > $cache/archive.options

JDK_JAVA_OPTIONS=-Xshare:on gradle --version
cp -a "$GRADLE_USER_HOME" $cache/gradle
hashes=$(echo .gradle/*/fileHashes)
mkdir -p "$cache/project/${hashes#.gradle/}"
cp "$hashes"/{resourceHashesCache.bin,fileHashes.lock} "$cache/project/${hashes#.gradle/}"
