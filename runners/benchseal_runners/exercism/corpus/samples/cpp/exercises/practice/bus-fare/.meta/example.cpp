#include "bus_fare.h"

namespace bus_fare {

int fare(int zones, int age) {
    const int price = 200 + 50 * (zones - 1);
    if (age < 6) return 0;
    return age >= 65 ? price / 2 : price;
}

}  // namespace bus_fare
