// Loads, runs and drops classes. Each Even is called from even and each Odd from odd, so a stale name stands out.
import java.nio.file.Files;
import java.nio.file.Path;

public class Churn extends ClassLoader {
    public static long sink;

    public static class Even implements Runnable {
        public void run() { for (int i = 0; i < 3000; i++) sink += i; }
    }

    public static class Odd implements Runnable {
        public void run() { for (int i = 0; i < 3000; i++) sink -= i; }
    }

    static Runnable load(byte[] code) throws Exception {
        return (Runnable) new Churn().defineClass(null, code, 0, code.length).getConstructor().newInstance();
    }

    static void even(byte[] code) throws Exception { load(code).run(); }
    static void odd(byte[] code) throws Exception { load(code).run(); }

    public static void main(String[] arguments) throws Exception {
        byte[] even = Files.readAllBytes(Path.of(arguments[0], "Churn$Even.class"));
        byte[] odd = Files.readAllBytes(Path.of(arguments[0], "Churn$Odd.class"));
        for (int i = 1; i <= Integer.parseInt(arguments[1]); i++) {
            if (Math.random() < 0.5) even(even);
            else odd(odd);
            if (i % 1000 == 0) System.gc();
        }
    }
}
