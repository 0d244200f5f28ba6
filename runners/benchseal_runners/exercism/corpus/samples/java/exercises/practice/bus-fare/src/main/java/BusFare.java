class BusFare {
    static int fare(int zones, int age) {
        throw new UnsupportedOperationException("not written yet");
    }
}
