import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * Initialises every class of some jars, package by package, which runs their static initialisers.
 *
 * <p>The plan's first line is the path of the markers. Each further line has one package's jars, between tabs.
 */
public final class Initialiser {
    /** How long the threads that an initialiser has started may go on. */
    private static final long WAIT_MILLISECONDS = 1000;

    private Initialiser() {}

    public static void main(String[] arguments) throws IOException, InterruptedException {
        List<String> plan = Files.readAllLines(Paths.get(arguments[0]));
        String markers = plan.get(0);
        int threadsAtStart = Thread.activeCount();
        for (int turn = 0; turn + 1 < plan.size(); turn++) {
            mark(markers + turn);
            for (String jar : plan.get(turn + 1).split("\t")) {
                String error = initialise(new File(jar));
                if (error != null) {
                    mark(markers + "failed/" + turn + "/" + error);
                }
            }
        }
        mark(markers + (plan.size() - 1));
        for (long waited = 0; waited < WAIT_MILLISECONDS && Thread.activeCount() > threadsAtStart; waited += 20) {
            Thread.sleep(20);
        }
        System.exit(0);
    }

    /** Returns the first error if the jar has classes and none of them could be initialised. */
    private static String initialise(File jar) {
        String firstError = null;
        boolean hasInitialised = false;
        try (ZipFile archive = new ZipFile(jar)) {
            ClassLoader ownFirst = loaderThatPrefers(jar);
            for (ZipEntry entry : Collections.list(archive.entries())) {
                // A class for a later JDK goes by the same name as if it lay at the top.
                String path = entry.getName().replaceFirst("^META-INF/versions/[0-9]+/", "");
                if (!path.endsWith(".class") || path.endsWith("-info.class")) {
                    continue;
                }
                try {
                    String name = path.substring(0, path.length() - ".class".length()).replace('/', '.');
                    // Another jar may have a class of this name, such as another version of the same package.
                    String first = String.valueOf(ClassLoader.getSystemResource(path));
                    boolean isHidden = !first.startsWith("jar:" + jar.toURI() + "!");
                    Class.forName(name, true, isHidden ? ownFirst : ClassLoader.getSystemClassLoader());
                    hasInitialised = true;
                } catch (Throwable error) {
                    // Most are classes that need an optional dependency.
                    firstError = firstError == null ? error.getClass().getName() : firstError;
                }
            }
        } catch (IOException error) {
            return "it is no jar";
        }
        return hasInitialised ? null : firstError;
    }

    private static ClassLoader loaderThatPrefers(File jar) throws IOException {
        List<URL> places = new ArrayList<>();
        places.add(jar.toURI().toURL());
        for (String other : System.getProperty("java.class.path").split(":")) {
            places.add(new File(other).toURI().toURL());
        }
        return new URLClassLoader(places.toArray(new URL[0]), ClassLoader.getSystemClassLoader().getParent());
    }

    private static void mark(String path) {
        try {
            new FileInputStream(path).close();
        } catch (IOException expected) {
            // The marker is no file. The tracer has seen the attempt.
        }
    }
}
