// Spends 20, 30 and 50 in a hundred of its time in small, medium and large; native code calls large.
public class Shares {
    static long sink;

    static void burn(long steps) {
        long x = sink;
        for (long i = 0; i < steps; i++) x = (x * 31 + i) ^ (x >>> 7);
        sink = x;
    }

    static void small() { burn(20_000); }
    static void medium() { burn(30_000); }
    static void large() { burn(50_000); }

    // The JVM's own code asks a loader for a class.
    static class Loader extends ClassLoader {
        public Class<?> loadClass(String name) throws ClassNotFoundException {
            large();
            throw MISSING;
        }
    }

    static final ClassNotFoundException MISSING = new ClassNotFoundException();

    public static void main(String[] arguments) throws Exception {
        Loader loader = new Loader();
        for (int i = 0; i < 300; i++) burn(1000);
        if (arguments.length > 1) {
            System.out.println("ready");
            System.in.read();
        }
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--) {
            small();
            medium();
            try {
                Class.forName("Missing", false, loader);
            } catch (ClassNotFoundException expected) {
                sink++;
            }
        }
    }
}
