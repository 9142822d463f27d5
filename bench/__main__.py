"""gdserve beside its peers. Arguments name the parts to run; BENCH_SEED draws other tables."""

import sys
import warnings

from bench import additive, epochs, fitting, predicting, report, selection, serving
from gdcore import warmup

PARTS = (*fitting.PARTS, *selection.PARTS, *epochs.PARTS, *serving.PARTS, *predicting.PARTS, *additive.PARTS)
ON_REQUEST = (additive.ebm,)

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    warmup.for_default_fits()
    warmup.for_all_fits()
    report.comparisons()
    for part in (*PARTS, *ON_REQUEST):
        if part.__name__ in sys.argv[1:] or (not sys.argv[1:] and part in PARTS):
            part()
