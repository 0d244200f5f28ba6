import unittest

from shelf_label import label


class ShelfLabelTest(unittest.TestCase):
    def test_one_word(self):
        self.assertEqual(label("tides"), "T")

    def test_several_words(self):
        self.assertEqual(label("a tale of tides"), "ATOT")

    def test_extra_spaces(self):
        self.assertEqual(label("  deep   water "), "DW")

    def test_no_words(self):
        self.assertEqual(label(""), "")
