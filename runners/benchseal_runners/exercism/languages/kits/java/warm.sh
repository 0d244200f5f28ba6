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
}
GRADLE
cat > src/main/java/Warm.java <<'JAVA'
record Warm(String word) {
    static java.util.List<Warm> all() { return java.util.stream.Stream.of("a").map(w -> new Warm(w + 1)).toList(); }
}
JAVA
cat > src/test/java/WarmTest.java <<'JAVA'
import static org.assertj.core.api.Assertions.*;
import org.junit.jupiter.api.Test;

class WarmTest {
    @Test void passes() { assertThat(Warm.all()).containsExactly(new Warm("a1")); }
    @Test void fails() { assertThat(1).isEqualTo(2); }
}
JAVA

# The JVM refuses an archive if jars on the class path name each other, so one empty jar names them all.
{
    echo -n Class-Path:
    (cd $cache && printf '  %s\n' ../java/share/gradle-*/lib/*.jar)
} > manifest
jar --create --file $cache/gradle.jar --manifest manifest

ARCHIVE=-XX:ArchiveClassesAtExit=$cache/gradle.jsa gradle --init-script $cache/init.gradle test
[[ -s /report/tests ]]
JDK_JAVA_OPTIONS=-Xshare:on gradle --version
cp -a "$GRADLE_USER_HOME" $cache/gradle
