package standin;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.tools.JavaCompiler;
import javax.tools.ToolProvider;

/**
 * Keeps one JVM warm for all the tests. Each request is a line, answered by "ok" or the fault.
 *
 *     build SLOWNESS MANAGER MAXFILE FOLDER    compiles FOLDER/src with javac, and writes MAXFILE.h
 *     run FOLDER                               from request.bin to reply.bin and printed.txt
 */
public final class Server {
    private static final Map<Path, Card> cards = new HashMap<>();
    private static final JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
    // The Makefile asks for Java 7, which JDK 20 dropped.
    private static final String LEVEL = Runtime.version().feature() < 20 ? "7" : "8";

    public static void main(String[] arguments) throws IOException {
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = requests.readLine()) != null; ) {
            String answer = "ok";
            try {
                String[] words = line.split(" ", line.startsWith("run") ? 2 : 5);
                Path folder = Path.of(words[words.length - 1]);
                if (words.length == 2) run(folder);
                else build(Double.parseDouble(words[1]), words[2], words[3], folder);
            } catch (Exception fault) {
                Throwable cause = fault instanceof InvocationTargetException ? fault.getCause() : fault;
                answer = cause + " " + Arrays.toString(Arrays.copyOf(cause.getStackTrace(), 7));
            }
            System.out.println(answer.replace('\n', ' '));
        }
    }

    private static void build(double slowness, String manager, String maxfile, Path folder) throws Exception {
        List<String> options = new ArrayList<>(List.of("-source", LEVEL, "-target", LEVEL, "-proc:none", "-nowarn",
            "-encoding", "ascii", "-cp", System.getProperty("java.class.path"), "-d", folder.resolve("classes").toString()));
        try (var sources = Files.list(folder.resolve("src/dfe"))) {
            sources.forEach(source -> options.add(source.toString()));
        }
        ByteArrayOutputStream messages = new ByteArrayOutputStream();
        Rejected.unless(javac.run(null, messages, messages, options.toArray(String[]::new)) == 0, "javac: %s", messages);
        Circuit.slowness = slowness;
        try (URLClassLoader loader = new URLClassLoader(new URL[] {folder.resolve("classes").toUri().toURL()})) {
            loader.loadClass("dfe." + manager).getMethod("main", String[].class).invoke(null, (Object) new String[0]);
        }
        cards.put(folder, Card.latest);
        Files.writeString(folder.resolve(maxfile + ".h"), Card.latest.header(maxfile));
    }

    private static void run(Path folder) throws IOException {
        Card card = cards.get(folder);
        Files.write(folder.resolve("reply.bin"), card.run(Files.readAllBytes(folder.resolve("request.bin"))));
        Files.writeString(folder.resolve("printed.txt"), String.join("", card.kernels.stream().map(k -> k.printed).toList()));
    }
}
