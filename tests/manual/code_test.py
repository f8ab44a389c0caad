"""The compiler reads each C++ block, with what a fragment leaves out put around it."""

import os
import re
import subprocess

from manual import ROOT, blocks
from manual_rig import ManualCase

PRELUDE = "#include <millrace/millrace.h>\nusing namespace millrace;\n"
UPPER = """struct Upper : BasicBolt {
  void declare_outputs(Outputs&) const override;
  void execute(const Tuple&, BasicCollector&) override;
};
"""
# The block goes at the @, and its includes at the top.
AROUND = {
    "class Upper": "@",
    "void absorb(": "struct Sum : Bolt { int64_t sum_;\n@};",
    "KeyedState<": "struct Totals : Bolt {\n@};",
    "database_": "struct Book : Bolt { struct { bool is_up(); void insert(const Tuple&); } database_;\n@};",
    "run_until_idle": "#include <gtest/gtest.h>\n"
    "using namespace std::chrono_literals;\nvoid test(TopologyBuilder& builder) {\n@}",
    "extensions.add<": UPPER + "struct Order { int64_t id; };\n@",
    "extensions.set_topology": "#include <millrace/plugin.h>\n" + UPPER + "@",
    "out.pack(order)": "void use(Config& config, Collector& out, const Tuple& input) {\n@}",
    "struct MoneyCodec": "#include <millrace/serializers.h>\n"
    "struct Money { explicit Money(int64_t); int64_t cents() const; };\n@",
}


def is_quoted(block):
    """From the examples, which the build compiles and their tests run."""
    return any(block.text in path.read_text() for path in ROOT.glob("examples/word_count*.[ch]*"))


class Code(ManualCase):
    def test_fragments(self):
        self.for_each([one for one in blocks("cpp") if not is_quoted(one)], self.compile)

    def compile(self, block):
        includes = "".join(re.findall(r"#include.*\n", block.text))
        text = re.sub(r"#include.*\n", "", block.text)
        # These mix declarations with statements, and the first lines stand for separate places.
        text = re.sub(r"(?m)^out\.emit.*", r"{ Order order; \g<0> }", text)
        if "MoneyCodec" in text:
            text = re.sub(r"(?m)^config\..*", r"void use(Config& config) { \g<0> }", text)
        source = includes + PRELUDE + block.lookup(AROUND, "@").replace("@", text)
        flags = ["-std=c++20", "-fsyntax-only", f"-I{ROOT}", f"-I{ROOT}/include"]
        command = [os.environ["CXX"], *flags, self.write("block.cpp", source)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        self.assertEqual(result.returncode, 0, result.stderr[:3000])
