import numpy as np

from tests.ops.cases.arithmetic import EDGES
from tests.ops.table import case, fed, x

POSITIVE = {"low": 0.05, "high": 12}

CASES = [
    *[case(op, x=EDGES) for op in ("Erf", "Erfc", "Lgamma")],
    case("Erf", x=x(3, 5, dtype="float16")),
    case("Erfc", x=x(3, 5, dtype="float64")),
    case("Erfinv", x=fed([-1.0, -0.99999, -0.3, 0.0, 0.7, 0.999, 1.0])),
    case("Ndtri", x=fed([0.0, 1e-30, 1e-4, 0.3, 0.5, 0.999, 1.0])),
    case("Lgamma", x=x(5, 9, low=-6, high=12)),
    case("Digamma", x=x(5, 9, low=-6, high=12)),
    case("Digamma", x=fed([0.0, -1.0, 1.0, np.inf])),
    case("Zeta", x=x(3, 4, low=1.1, high=6), q=x(4, low=0.5, high=12)),
    case("Zeta", x=fed([1.0, 0.5, 2.0, 3.0, 2.5, 2.0]), q=fed([1.0, 1.0, -1.0, -1.0, -0.5, -2.5])),
    case("Zeta", x=fed([2.0], "float64"), q=fed([-12.5], "float64")),
    case("Polygamma", a=fed([[0.0], [1.0], [2.0], [3.0], [0.5]]), x=x(4, low=0.8, high=9)),
    *[case(op, a=x(5, 6, **POSITIVE), x=x(6, seed=1, **POSITIVE)) for op in ("Igamma", "Igammac")],
    *[
        case(op, a=fed([1.0, 2.0, -1.0, 90.0, np.inf]), x=fed([0.0, -1.0, 1.0, 85.0, 1.0]))
        for op in ("Igamma", "Igammac")
    ],
    case("Betainc", a=x(5, 6, **POSITIVE), b=x(5, 6, seed=1, **POSITIVE), x=x(5, 6, low=0, high=1)),
    case("Betainc", a=fed(2.0), b=fed(0.5), x=fed([0.0, 1.0, 0.5, 1.5])),
    *[case(f"Bessel{kind}", x=x(4, 9, low=-11, high=11)) for kind in ("I0", "I1", "I0e", "I1e", "J0", "J1")],
    *[case(f"Bessel{kind}", x=x(4, 9, low=0.01, high=7)) for kind in ("K0", "K1", "K0e", "K1e", "Y0", "Y1")],
    *[case(op, x=fed([-1.0, 0.0, 1.0])) for op in ("BesselK0", "BesselK1e", "BesselY0")],
]
