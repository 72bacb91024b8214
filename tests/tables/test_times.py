"""Dates, durations and times of day."""

from datetime import UTC, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import kmeans_ext as km
from table_samples import gaps, read

MOMENTS = [datetime(2012, 8, 31, 21, 39) + timedelta(days=47, minutes=97) * n for n in range(40)]


def seconds(*moments):
    return [datetime.fromisoformat(str(text)).replace(tzinfo=UTC).timestamp() for text in moments]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d/%m/%y", "%d.%m.%Y", "%d.%m.%y", "%d. %m. %Y"),
        *("%d-%m-%Y", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y年%m月%d日", "%Y-%b-%d"),
        *("%m/%Y", "%Y-%m", "%b-%y", "%B %Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%b. %d, %Y"),
        *("%d-%b-%y", "%d%b%Y", "%A, %B %d, %Y", "%a %d/%m/%Y", "%d %b '%y"),
        *("%m/%d/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%m/%d/%y, %I:%M:%S%p", "%d.%m.%Y %H.%M"),
        *("%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y", "%Y%m%dT%H%M%S", "%H:%M %d/%m/%Y"),
        *("%d/%b/%Y:%H:%M:%S +0000", "%a %b %d %H:%M:%S +0000 %Y", "%B %d, %Y at %I:%M %p"),
        *("%d%b%Y:%H:%M:%S", "%Y/%m/%dT%H:%M:%S.%fZ", "%Y-%m-%d %I:%M %p", "%d-%m-%Y - %H:%M"),
    ],
)
def test_date_spellings(spelling):
    cells = [moment.strftime(spelling) for moment in MOMENTS]
    column, values = read(cells)
    assert column.kind == "date"
    assert values.tolist() == seconds(*(datetime.strptime(cell, spelling) for cell in cells))


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("11/14/2003 0:00", "2003-11-14"),
        ("2024/12/05 9:39:00 PM GMT+1", "2024-12-05 20:39"),
        ("2024/12/05 12:05:00 AM GMT-3:30", "2024-12-05 03:35"),
        ("2024/12/05 9:39:00 p.m. EST", "2024-12-06 02:39"),
        ("Thu Jun 13 2019 10:00:00 GMT+0200 (Central European Summer Time)", "2019-06-13 08:00"),
        ("1st of May 2019", "2019-05-01"),
        ("Sept 3rd, 2019 7pm", "2019-09-03 19:00"),
        ("10:00 Oct 13 2019", "2019-10-13 10:00"),
        ("Mittwoch, 13. März 2019", "2019-03-13"),
        ("1er août 2019", "2019-08-01"),
        ("13 de diciembre de 2019", "2019-12-13"),
        ("2019-06-13T10:00:00+02:00[Europe/Paris]", "2019-06-13 08:00"),
        ("2019-6-3", "2019-06-03"),
        ("31/12/9999", "9999-12-31"),
        (20190613, "2019-06-13"),
    ],
)
def test_a_date_with_one_reading(cell, moment):
    others = [20190614 + day for day in range(9)] if isinstance(cell, int) else ["2001-02-03"]
    assert read([cell, *others])[1][:1].tolist() == seconds(moment)


@pytest.mark.parametrize(
    ("years", "first", "last"),
    [(range(45, 105), 1945, 2004), (range(30, 66), 1930, 1965), (range(20, 56), 2020, 2055)],
)
def test_the_column_settles_the_century(years, first, last):
    values = read([f"13-Jan-{year % 100:02d}" for year in years])[1]
    assert [values[0], values[-1]] == seconds(f"{first}-01-13", f"{last}-01-13")


def test_one_late_cell_settles_day_and_month():
    cells = [f"{1 + row % 12}/{1 + row % 7}/{1900 + row % 101}" for row in range(3000)]
    assert read([*cells, "13/1/2000"])[1][7:8].tolist() == seconds("1907-01-08")
    assert read([*cells, "1/13/2000"])[1][7:8].tolist() == seconds("1907-08-01")
    with pytest.raises(ValueError, match=r"column 'x', row .*day or the month first.*kinds="):
        read(cells)
    assert read(cells, kinds={"x": "%m/%d/%Y"})[1][7:8].tolist() == seconds("1907-08-01")


def test_the_fits_reading_holds_for_new_rows():
    def same_day(fitted, written, plain):
        encoder = km.Encoder().fit({"x": fitted})
        return (encoder.transform({"x": written})[0] == encoder.transform({"x": [plain]})).all()

    assert same_day(["31/01/2024", "15/06/2024"], ["01/02/2024"], "2024-02-01")
    assert same_day(["01/31/2024", "06/15/2024"], ["01/02/2024"], "2024-01-02")
    assert same_day(["2024-01-31", "2024-06-15"], ["01/02/2024", "13/02/2024"], "2024-02-01")
    with pytest.raises(ValueError, match="row 0: '01/31/2024' is no date with the day first"):
        same_day(["31/01/2024", "15/06/2024"], ["01/31/2024"], "2024-01-31")
    with pytest.raises(ValueError, match="kinds="):
        same_day(["2024-01-31", "2024-06-15"], ["01/02/2024"], "2024-02-01")


@pytest.mark.parametrize("odd", ["01/31/2024", "30/02/2024", "soon"])
def test_an_odd_cell_among_dates_is_named(odd):
    with pytest.raises(ValueError, match=f"column 'x', row 2: '{odd}'"):
        read(["31/01/2024", "15/06/2024", odd, "20/06/2024"])


def test_a_format_reads_what_no_shape_tells():
    assert read(["19/06/13", "20/01/02"], kinds={"x": "%y/%m/%d"})[1].tolist() == seconds(
        "2019-06-13", "2020-01-02"
    )
    assert read([2019, 2021], kinds={"x": "%Y"})[1].tolist() == seconds("2019-01-01", "2021-01-01")
    with pytest.raises(ValueError, match="row 1: 'May' does not have the format '%Y'"):
        read([2019, "May"], kinds={"x": "%Y"})


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["58:30", "1:02:10", "47:05"], [3510, 3730, 2825]),
        (["21:30", "1:02:10", "19:05"], [1290, 3730, 1145]),
        (["0:20:00", "2:10:00", "1:05"], [1200, 7800, 3900]),
        (["1:23.45", "1:25", "59:01.5"], [83.45, 85, 3541.5]),
        (["1h 20m 5s", "45m", "2 hours and 3 minutes", "1h30"], [4805, 2700, 7380, 5400]),
        (["PT1H20M", "P1DT5S", "90 sec"], [4800, 86405, 90]),
        (["15 min", "1 hour", "2 weeks"], [900, 3600, 1209600]),
    ],
)
def test_durations(cells, values):
    column, found = read(cells)
    assert (column.kind, found.tolist()) == ("duration", values)


def test_a_short_duration_with_two_readings_is_refused():
    cells = ["3:45", "4:10", "1:02:10"]
    with pytest.raises(ValueError, match=r"column 'x', row 2.*hours or minutes.*kinds="):
        read(cells)
    assert read(cells, kinds={"x": "%M:%S"})[1].tolist() == [225, 250, 3730]
    assert read(cells, kinds={"x": "duration"})[1].tolist() == [13500, 15000, 3730]
    with pytest.raises(ValueError, match="hours or minutes"):
        km.Encoder().fit({"x": ["58:30", "47:05"]}).transform({"x": ["1:02:10"]})


CLOCK_FORMS = {
    "24 hours": lambda clock: f"{clock:%H:%M}",
    "seconds": lambda clock: f"{clock.hour}:{clock:%M:%S}",
    "12 hours": lambda clock: f"{clock:%I:%M %p}",
    "objects": lambda clock: clock,
}


@pytest.mark.parametrize("form", CLOCK_FORMS)
def test_a_group_around_midnight_is_one_group(form):
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=300)
    minutes = (rng.normal(480 * groups, 40) % 1440).astype(int)
    table = {"at": [CLOCK_FORMS[form](time(*divmod(minute, 60))) for minute in minutes]}
    model = km.cluster(table, 3)
    assert adjusted_rand_score(groups, model.labels) == 1
    (night,) = model.summary(table).traits[model.predict({"at": ["23:59"]})[0]]
    assert (night.value[:3], night.value[6:12], night.elsewhere) == ("23:", "to 01:", 0)


def test_times_of_day_lie_on_a_circle():
    between = gaps(km.Encoder().fit_transform({"x": [f"{hour:02d}:00" for hour in range(24)]}))
    np.testing.assert_allclose(np.diag(between, 1), between[0, 23], rtol=1e-5)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([19.5, 1.5], "time of day"),
        ([1930, 130], "%H%M"),
        (pd.to_datetime(["2020-01-01 19:30", "2021-05-06 01:30"]), "time of day"),
    ],
)
def test_other_columns_as_times_of_day(cells, kind):
    assert read(cells, kinds={"x": kind})[1].tolist() == [70200, 5400]


def test_lengths_of_time_are_no_times_of_day():
    assert read(["0:20:00", "2:10:00"])[0].kind == "duration"
    assert read(["00:20", "14:10"], name="call duration")[0].kind == "duration"
    assert read([timedelta(hours=1), timedelta(hours=23)])[0].kind == "duration"
