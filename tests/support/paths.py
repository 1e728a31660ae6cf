"""Places in the checkout."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures"
FIXTURE_BIN = FIXTURES / "bin"
DEMO_WHEEL = FIXTURES / "demo-1.0-py3-none-linux_x86_64.whl"
DEMO_BUDGETS = FIXTURES / "demo-budgets.toml"
