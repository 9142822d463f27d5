"""gdserve beside its peers. Arguments name the parts to run, or `quick`; BENCH_SEED draws other tables."""

import sys
import warnings

from bench import additive, epochs, fitting, predicting, report, selection, serving
from gdcore import warmup

PARTS = (*fitting.PARTS, *selection.PARTS, *epochs.PARTS, *serving.PARTS, *predicting.PARTS, *additive.PARTS)
QUICK = (fitting.layouts, fitting.hinge, fitting.small, selection.search, serving.small_file, predicting.few_rows)
ON_REQUEST = (additive.ebm,)

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    warmup.for_default_fits()
    warmup.for_all_fits()
    named = {part.__name__: [part] for part in (*PARTS, *ON_REQUEST)} | {"quick": QUICK}
    if unknown := set(sys.argv[1:]) - named.keys():
        sys.exit(f"There is no part {min(unknown)}. The parts are {', '.join(named)}.")
    report.comparisons()
    for part in [part for name in sys.argv[1:] for part in named[name]] or PARTS:
        part()
