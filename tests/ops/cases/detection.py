import numpy as np

from tests.ops.table import case, fed, noise, x

CORNERS = noise(30, 2, low=0, high=0.6)
SCENE = {"boxes": fed(np.hstack([CORNERS, CORNERS + noise(30, 2, low=0.2, high=0.5)])), "scores": x(30, low=0, high=1)}
# Equal scores, flipped corners, boxes without area, copies, and an overlap of exactly one half.
AWKWARD = {
    "boxes": fed(
        [
            [0, 0, 1, 2],
            [0, 0, 1, 1],
            [5, 5, 5, 9],
            [5, 5, 5, 9],
            [4, 4, 3, 3],
            [3, 3, 4, 4],
            [0, 0, 0, 0],
            [7, 7, 8, 8],
        ],
        "float32",
    ),
    "scores": fed([0.5, 0.5, 0.9, 0.9, 0.5, 0.5, 0.5, 0.5]),
}
LIMITS = {"iou_threshold": 0.4, "score_threshold": 0.2}


def combined(box_sets, per_class, total, **options):
    corners = noise(2, 9, box_sets, 2, low=-0.1, high=0.6)
    boxes = fed(np.concatenate([corners, corners + noise(2, 9, box_sets, 2, low=0.3, high=0.6)], -1))
    sizes = {"max_output_size_per_class": per_class, "max_total_size": total}
    return case(
        "CombinedNonMaxSuppression", boxes=boxes, scores=x(2, 9, 3, low=0, high=1), **sizes, **LIMITS, **options
    )


CASES = [
    case("NonMaxSuppression", max_output_size=5, **SCENE),
    case("NonMaxSuppressionV2", max_output_size=fed(40), iou_threshold=fed(0.3), **SCENE),
    case("NonMaxSuppressionV3", max_output_size=2**31 - 1, **SCENE, **LIMITS),
    case("NonMaxSuppressionV3", max_output_size=4, iou_threshold=0.5, score_threshold=2.0, **SCENE),
    case("NonMaxSuppressionV3", max_output_size=0, **SCENE, **LIMITS),
    case("NonMaxSuppressionV3", boxes=x(0, 4), scores=x(0), max_output_size=3, **LIMITS),
    *[
        case("NonMaxSuppressionV2", max_output_size=8, iou_threshold=limit, **AWKWARD)
        for limit in (0.0, 0.5, 1.0, fed(1.0), fed(0.5))
    ],
    case(
        "NonMaxSuppressionV5",
        max_output_size=8,
        iou_threshold=0.5,
        score_threshold=0.0,
        soft_nms_sigma=fed(0.0),
        **AWKWARD,
    ),
    case("NonMaxSuppressionV4", max_output_size=6, **SCENE, **LIMITS),
    case("NonMaxSuppressionV4", max_output_size=35, pad_to_max_output_size=True, **SCENE, **LIMITS),
    case("NonMaxSuppressionV5", max_output_size=25, soft_nms_sigma=0.0, pad_to_max_output_size=True, **SCENE, **LIMITS),
    case("NonMaxSuppressionV5", max_output_size=25, soft_nms_sigma=fed(0.0), **SCENE, **LIMITS),
    case("NonMaxSuppressionV5", max_output_size=25, soft_nms_sigma=0.3, **SCENE, **LIMITS),
    case(
        "NonMaxSuppressionV5",
        boxes=SCENE["boxes"],
        scores=x(30),
        max_output_size=32,
        iou_threshold=0.5,
        score_threshold=-1.5,
        soft_nms_sigma=0.5,
        pad_to_max_output_size=True,
    ),
    case(
        "NonMaxSuppressionWithOverlaps",
        overlaps=x(9, 9, low=0, high=1),
        scores=x(9),
        max_output_size=6,
        overlap_threshold=0.7,
        score_threshold=-1.5,
    ),
    combined(1, 3, 5),
    combined(3, 12, 40, clip_boxes=False),
    combined(1, 2, 20, pad_per_class=True),
    combined(3, fed(4), fed(6)),
    case(
        "CombinedNonMaxSuppression",
        boxes=x(2, 0, 1, 4),
        scores=x(2, 0, 3),
        max_output_size_per_class=2,
        max_total_size=4,
        **LIMITS,
    ),
]
