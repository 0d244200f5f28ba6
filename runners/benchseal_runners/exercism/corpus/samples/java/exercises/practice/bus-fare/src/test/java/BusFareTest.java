import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Disabled;
import org.junit.jupiter.api.Test;

class BusFareTest {
    @Test
    void oneZone() {
        assertThat(BusFare.fare(1, 30)).isEqualTo(200);
    }

    @Disabled("Enable it when the test above passes")
    @Test
    void threeZones() {
        assertThat(BusFare.fare(3, 30)).isEqualTo(300);
    }

    @Disabled("Enable it when the test above passes")
    @Test
    void aSmallChild() {
        assertThat(BusFare.fare(2, 5)).isEqualTo(0);
    }

    @Disabled("Enable it when the test above passes")
    @Test
    void aSenior() {
        assertThat(BusFare.fare(2, 65)).isEqualTo(125);
    }
}
