#!/bin/bash
# A failing test makes pytest import what it needs for a traceback, too.
cat > warm_test.py <<'PYTHON'
import dataclasses, decimal, fractions, json, random, statistics, string, textwrap, unittest.mock

class WarmTest(unittest.TestCase):
    def test_fails(self):
        self.assertEqual([1], [2])
PYTHON
pytest
(($? == 1))
