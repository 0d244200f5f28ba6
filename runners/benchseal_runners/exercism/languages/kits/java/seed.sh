#!/bin/bash
# Without sources this only compiles the build script. If that fails, the task's log will say why.
gradle --init-script /opt/benchseal/cache/init.gradle test || exit 0
cp -a "$GRADLE_USER_HOME" /opt/benchseal/seeded/gradle
