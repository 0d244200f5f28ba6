class ShelfLabel {
    static String label(String title) {
        throw new UnsupportedOperationException("not written yet");
    }
}
