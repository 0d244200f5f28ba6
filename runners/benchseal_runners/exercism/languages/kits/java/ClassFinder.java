package org.codehaus.groovy.vmplugin.v9;

import java.net.URI;
import java.util.Map;
import java.util.Set;

/** Hides Groovy's class of this name, which indexes the JDK at each start. Groovy then looks names up, as on Java 8. */
public class ClassFinder {
    public static Map<String, Set<String>> find(URI place, String packageName, boolean recursive) {
        return Map.of();
    }
}
