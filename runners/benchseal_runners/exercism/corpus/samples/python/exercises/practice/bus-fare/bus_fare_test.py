import unittest

from bus_fare import fare


class BusFareTest(unittest.TestCase):
    def test_one_zone(self):
        self.assertEqual(fare(1, 30), 200)

    def test_three_zones(self):
        self.assertEqual(fare(3, 30), 300)

    def test_a_small_child(self):
        self.assertEqual(fare(2, 5), 0)

    def test_a_senior(self):
        self.assertEqual(fare(2, 65), 125)
