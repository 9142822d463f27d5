"""gdserve beside its peers. Arguments name the parts to run; BENCH_SEED draws other tables."""

import sys

from bench import epochs, fitting, report, serving
from gdcore import warmup

warmup.for_default_fits()
warmup.for_all_fits()
report.comparisons()
for part in (*fitting.PARTS, *epochs.PARTS, *serving.PARTS):
    if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
        part()
