// Java finds null pointers by SIGSEGV. It loads the MPI library only after it has set its handlers.
public class Nulls {
    static int length(String text) { return text.length(); }

    public static void main(String[] args) {
        System.load(args[0]);
        int caught = 0;
        for (int i = 0; i < 200_000; i++) {
            try {
                length(i % 1000 == 0 ? null : "");
            } catch (NullPointerException e) {
                caught++;
            }
        }
        System.out.println(caught);
    }
}
