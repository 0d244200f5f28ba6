#pragma once

namespace bus_fare {

int fare(int zones, int age);

}  // namespace bus_fare
