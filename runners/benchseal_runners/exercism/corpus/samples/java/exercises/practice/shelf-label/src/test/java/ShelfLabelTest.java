import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Disabled;
import org.junit.jupiter.api.Test;

class ShelfLabelTest {
    @Test
    void oneWord() {
        assertThat(ShelfLabel.label("tides")).isEqualTo("T");
    }

    @Disabled("Enable it when the test above passes")
    @Test
    void severalWords() {
        assertThat(ShelfLabel.label("a tale of tides")).isEqualTo("ATOT");
    }

    @Disabled("Enable it when the test above passes")
    @Test
    void extraSpaces() {
        assertThat(ShelfLabel.label("  deep   water ")).isEqualTo("DW");
    }

    @Disabled("Enable it when the test above passes")
    @Test
    void noWords() {
        assertThat(ShelfLabel.label("")).isEqualTo("");
    }
}
