// Spends 20, 30 and 50 in a hundred of its time in small, medium and large; native code calls large.
public class Shares {
    static long sink;
    static int unit;

    static long step(long x, int i) {
        return (((x * 31 + i) ^ (x >>> 7)) * 33 + i) ^ (x >>> 9) ^ (x << 5) ^ (x >>> 11) ^ (x << 3);
    }

    static void burn(int steps) {
        long x = sink;
        for (int i = 0; i < steps; i++) x = step(x, i);
        sink = x;
    }

    static void small() { burn(2 * unit); }
    static void medium() { burn(3 * unit); }
    static void large() { burn(5 * unit); }

    // The JVM's own code asks a loader for a class.
    static class Loader extends ClassLoader {
        public Class<?> loadClass(String name) throws ClassNotFoundException {
            large();
            throw MISSING;
        }
    }

    static final ClassNotFoundException MISSING = new ClassNotFoundException();

    public static void main(String[] arguments) throws Exception {
        unit = Integer.parseInt(arguments[0]);
        Loader loader = new Loader();
        for (int i = 0; i < 100; i++) burn(unit / 10);
        if (arguments.length > 1) {
            System.out.println("ready");
            System.in.read();
        }
        for (int i = 0; i < 40; i++) {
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
