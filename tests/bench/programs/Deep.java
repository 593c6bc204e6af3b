import java.util.SplittableRandom;

/** Deep stacks that seldom repeat, for some seconds. */
public class Deep {
    static final SplittableRandom random = new SplittableRandom(1);

    interface Step { long run(int depth); }

    static final Step[] steps = {
        depth -> descend(depth) + 1, depth -> descend(depth) * 3, depth -> descend(depth) ^ 5, depth -> descend(depth) - 7,
    };

    static long descend(int depth) {
        return depth == 0 ? random.longs(200).sum() : steps[random.nextInt(steps.length)].run(depth - 1);
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + (long) (1e9 * Double.parseDouble(arguments[0])), sum = 0;
        while (System.nanoTime() < end) sum += descend(30);
        System.out.println(sum);
    }
}
