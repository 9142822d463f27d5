import os

import numpy as np
import pandas as pd
import pytest

from gdserve.reading import read_file
from gdserve.schemas.reading import ReadOptions
from tests.gdserve.reading.support import as_lists
from tests.tables import PUBLIC

pytestmark = pytest.mark.skipif(not PUBLIC.is_dir() and not os.environ.get("CI"), reason="no shared data")

PLAIN = "admissions advertising breast_cancer_kaggle california_housing default hsbdemo poisson_sim"
PLAIN += " mass_insurance menarche motor_claims quine"
NIST = "filip_powers longley noint1 norris wampler1_powers wampler4_powers"
# What pandas must be told, to read each file as the reader does untold.
SETTINGS = {
    **{f"{name}.csv": {} for name in PLAIN.split()},
    **{f"nist/{name}.csv": {} for name in NIST.split()},
    "amazon_access.csv.gz": {},
    "motor_insurance.csv.gz": {},
    "adult.data": {"header": None, "skipinitialspace": True},
    "air_quality_uci.csv": {"sep": ";", "decimal": ",", "parse_dates": ["Date"], "dayfirst": True},
    "auto.csv": {"na_values": "?"},
    "bike_hour.csv": {"parse_dates": ["dteday"]},
    "penguins.csv": {"keep_default_na": False, "na_values": {column: ["NA"] for column in range(2, 6)}},
    "seoul_bike_latin1.csv": {"encoding": "latin-1", "parse_dates": ["Date"], "dayfirst": True},
    "ames_housing.csv": {
        "keep_default_na": False,
        "na_values": "",
        "dtype": dict.fromkeys(["PID", "MS SubClass"], str),
    },
    "telco_churn.csv": {"na_values": " "},
    "titanic_train.csv": {},
    "two_clusters.csv": {"header": None},
    "winequality-red.csv": {"sep": ";"},
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_real_file_reads_untold_as_pandas_reads_it_when_told(name):
    frame = pd.read_csv(PUBLIC / name, float_precision="round_trip", **SETTINGS[name])  # which pandas 3.0 needs
    frame = frame.dropna(how="all").dropna(how="all", axis="columns")
    read = read_file(PUBLIC / name, ReadOptions())
    for column, (label, series) in zip(read.table.columns, frame.items(), strict=True):
        assert column.name == label or column.unnamed or not read.reading.header
        if pd.api.types.is_string_dtype(series):
            assert np.array([*column.levels, ""])[column.values].tolist() == series.fillna("").str.strip().tolist()
        elif pd.api.types.is_numeric_dtype(series):
            assert column.type == "number"
            np.testing.assert_array_equal(column.values, series.astype(float))
        else:
            assert column.type == "date"
            np.testing.assert_array_equal(column.values, (series - pd.Timestamp(0)).dt.days)


def test_messages_with_stray_quotes_and_no_header_keep_their_rows():
    frame = pd.read_csv(PUBLIC / "sms.tsv", sep="\t", header=None, quoting=3)
    table = as_lists(read_file(PUBLIC / "sms.tsv", ReadOptions()).table)
    assert table["c1"] == frame[0].tolist()
    assert [text.replace('"', "").split() for text in table["c2"]] == frame[1].str.replace('"', "").str.split().tolist()
