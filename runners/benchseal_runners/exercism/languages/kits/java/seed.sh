#!/bin/bash
# Without sources this only compiles the build script and resolves its libraries. If that fails, the task's log will say why.
GRADLE_OPTS+=" -Dbenchseal.seeding=true" gradle --init-script /opt/benchseal/cache/init.gradle test || exit 0
cp -a "$GRADLE_USER_HOME" /opt/benchseal/seeded/gradle
