class ShelfLabel {
    static String label(String title) {
        return title.replaceAll(" *([^ ])[^ ]* *", "$1").trim().toUpperCase();
    }
}
