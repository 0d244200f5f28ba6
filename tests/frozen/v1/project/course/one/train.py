import sys
from pathlib import Path

Path(sys.argv[1], "model.pt").write_text("one")
Path(sys.argv[1], "metrics.csv").write_text("epoch,loss\n1,0.9\n2,0.4\n")
