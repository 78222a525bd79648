import java.io.FileInputStream;
import java.io.IOException;
import java.lang.StackWalker.StackFrame;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * An agent that tells the tracer which dependencies are on a thread's stack, just before that thread uses a file, a
 * socket or a process. It does so by opening a marker path that holds the names of their jars.
 */
public final class Callers implements ClassFileTransformer {
    private static final String MARKER = "/run/lock/callers/";
    private static final int MAX_JARS = 8;
    /** The methods through which the JDK makes the system calls that the tracer judges. */
    private static final Map<String, Set<String>> WATCHED = Map.of(
            "java.io.FileInputStream", Set.of("open"),
            "java.io.FileOutputStream", Set.of("open"),
            "java.io.RandomAccessFile", Set.of("open"),
            "java.io.File", Set.of("createNewFile", "delete", "renameTo"),
            "sun.nio.fs.UnixNativeDispatcher", Set.of("open", "openat", "link", "symlink", "rename", "unlink"),
            "java.lang.ProcessImpl", Set.of("start"),
            "java.net.InetAddress", Set.of("getAllByName"),
            "java.net.Socket", Set.of("connect"),
            "sun.nio.ch.Net", Set.of("connect"),
            "sun.nio.ch.DatagramChannelImpl", Set.of("send"));
    private static final String HOME = System.getProperty("user.home");
    private static final StackWalker WALKER = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
    /** What the thread last told the tracer. It is null while the thread is telling it. */
    private static final ThreadLocal<String> TOLD = ThreadLocal.withInitial(() -> "");
    private static final ClassValue<Place> PLACES = new ClassValue<Place>() {
        @Override
        protected Place computeValue(Class<?> type) {
            return placeOf(type);
        }
    };

    private enum Kind {
        /** The JDK or a language's runtime, which act for whoever calls them. */
        RUNTIME,
        BUILD_TOOL,
        /** It runs the annotation processors, for which the plug-in that started it is not to blame. */
        COMPILER,
        PROJECT,
        DEPENDENCY
    }

    private static final class Place {
        final Kind kind;
        final String jar;

        Place(Kind kind, String jar) {
            this.kind = kind;
            this.jar = jar;
        }
    }

    private Callers() {}

    public static void premain(String options, Instrumentation instrumentation)
            throws ClassNotFoundException, UnmodifiableClassException {
        Patcher.prepare(instrumentation);
        // This loads what a note needs, which must not happen in the middle of loading another class.
        note();
        List<Class<?>> classes = new ArrayList<>();
        for (String name : WATCHED.keySet()) {
            classes.add(Class.forName(name, false, null));
        }
        instrumentation.addTransformer(new Callers(), true);
        instrumentation.retransformClasses(classes.toArray(new Class<?>[0]));
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> loaded, ProtectionDomain domain, byte[] bytes) {
        Set<String> methods = loaded == null || loader != null ? null : WATCHED.get(loaded.getName());
        return methods == null ? null : Patcher.callNoteFirst(bytes, methods);
    }

    /** Each of the watched methods calls this first. */
    public static void note() {
        String told = TOLD.get();
        if (told == null) {
            return;
        }
        TOLD.set(null);
        try {
            String jars = String.join("/", WALKER.walk(Callers::actingJars));
            if (!jars.equals(told)) {
                told = jars;
                new FileInputStream(MARKER + jars).close();
            }
        } catch (IOException | SecurityException expected) {
            // The marker is no file. The tracer has seen the attempt.
        } finally {
            TOLD.set(told);
        }
    }

    /** The jars that were entered since the build tool last called out, in that order. */
    private static List<String> actingJars(Stream<StackFrame> stack) {
        List<String> jars = new ArrayList<>();
        for (Iterator<StackFrame> frames = stack.iterator(); frames.hasNext(); ) {
            StackFrame frame = frames.next();
            Place place = PLACES.get(frame.getDeclaringClass());
            if (place.kind == Kind.PROJECT) {
                return List.of();
            }
            if (place.kind == Kind.COMPILER || (place.kind == Kind.BUILD_TOOL && !jars.isEmpty())) {
                break;
            }
            if (place.kind == Kind.DEPENDENCY) {
                jars.remove(place.jar);
                jars.add(place.jar);
                // Whoever happened to touch a class first did not ask for what its initialiser does.
                if (frame.getMethodName().equals("<clinit>")) {
                    break;
                }
            }
        }
        Collections.reverse(jars);
        return jars.subList(0, Math.min(jars.size(), MAX_JARS));
    }

    private static Place placeOf(Class<?> type) {
        CodeSource source = type.getProtectionDomain().getCodeSource();
        String path = source == null || source.getLocation() == null ? "" : source.getLocation().getPath();
        String file = path.substring(path.lastIndexOf('/') + 1);
        boolean isDownloaded = path.startsWith(HOME + "/.m2/repository/") || path.startsWith(HOME + "/.gradle/caches/");
        Kind kind;
        if (type.getName().startsWith("com.sun.tools.javac.")) {
            kind = Kind.COMPILER;
        } else if (path.isEmpty() || file.startsWith("java.") || file.startsWith("jdk.")) {
            kind = Kind.RUNTIME;
        } else if (isDownloaded) {
            kind = file.endsWith(".jar") ? Kind.DEPENDENCY : Kind.PROJECT;
        } else if (path.startsWith("/workspace/app/") || path.startsWith("/tmp/")) {
            kind = Kind.PROJECT;
        } else {
            kind = file.startsWith("groovy") || file.startsWith("kotlin") ? Kind.RUNTIME : Kind.BUILD_TOOL;
        }
        return new Place(kind, file);
    }
}
