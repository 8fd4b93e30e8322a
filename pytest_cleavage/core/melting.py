"""A temperature that a material's surface should survive, from its elements alone."""

import numpy as np

#: Each element's melting point in K, from H to Pu, as pymatgen lists them.
_MELTING_POINTS = np.fromstring(
    """
    14 1 454 1560 2349 3800 63 55 54 25 371 923 933 1687 317 388 172 84 337 1115 1814 1941 2183
    2180 1519 1811 1768 1728 1358 693 303 1211 1090 494 266 116 312 1050 1799 2128 2750 2896
    2430 2607 2237 1828 1235 594 430 505 904 723 387 161 302 1000 1193 1068 1208 1297 1373 1345
    1099 1585 1629 1680 1734 1802 1818 1097 1925 2506 3290 3695 3459 3306 2739 2041 1337 234 577
    601 544 527 575 202 300 973 1323 2115 1841 1405 910 912
    """,
    sep=" ",
)
SHARE = 0.7
#: In K.
ROOM, HOTTEST = 300.0, 1200.0


def safe_temperature(numbers: np.ndarray) -> float:
    """In K, a share of the mean melting point of the atoms whose elements are solids, if any."""
    points = _MELTING_POINTS.take(numbers.astype(int) - 1, mode="clip")
    solids = points[points >= ROOM]
    kelvin = np.clip(SHARE * solids.mean(), ROOM, HOTTEST) if len(solids) else SHARE * points.mean()
    return float(round(kelvin))
