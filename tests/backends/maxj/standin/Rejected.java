package standin;

/** What MaxCompiler would refuse, or what would hang the card or give undefined values. */
public final class Rejected extends RuntimeException {
    private Rejected(String message) { super(message); }

    public static void unless(boolean fine, String message, Object... details) {
        if (!fine) throw new Rejected(String.format(message, details));
    }
}
