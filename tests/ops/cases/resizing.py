import numpy as np

from tests.ops.table import case, fed, program, x

SAMPLINGS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
KERNELS = ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]


def any_size(method, **options):
    def build(tf, image):
        return tf.image.resize(tf.transpose(image, [1, 0, 2])[:, :, :, None][:1, :, :], [4, 9], method, **options)

    return build


CASES = [
    *[
        row
        for method in ("Bilinear", "Bicubic", "NearestNeighbor")
        for sampling in SAMPLINGS
        for row in (
            case(f"Resize{method}", images=x(2, 5, 7, 3), size=[11, 4], **sampling),
            case(
                f"Resize{method}",
                images=x(1, 6, 4, 2, dtype="uint8", low=0, high=255),
                size=fed([1, 14], batch=False),
                **sampling,
            ),
        )
    ],
    case("ResizeNearestNeighbor", images=x(1, 3, 3, 2, dtype="int32", high=99), size=[6, 6]),
    case("ResizeBilinear", images=x(1, 3, 3, 2, dtype="float16"), size=[6, 6]),
    case("ResizeArea", images=x(2, 9, 4, 3), size=[4, 7]),
    case("ResizeArea", images=x(1, 20, 6, 1), size=[3, 1], align_corners=True),
    case("ResizeArea", images=x(1, 8, 6, 2, dtype="uint8", low=0, high=255), size=fed([4, 5], batch=False)),
    *[
        case(
            "ScaleAndTranslate",
            images=x(2, 9, 5, 2),
            size=[4, 9],
            scale=[0.45, 1.7],
            translation=[0.3, -1.2],
            kernel_type=kernel,
            antialias=number % 3 > 0,
        )
        for number, kernel in enumerate(KERNELS)
    ],
    case(
        "ScaleAndTranslate",
        images=x(1, 8, 8, 1),
        size=[4, 4],
        scale=fed([0.5, 0.5], batch=False),
        translation=[0.0, 0.0],
        kernel_type="box",
    ),
    *[program("any_size", any_size(method), image=x(7, 2, 5)) for method in ("bilinear", "bicubic", "area", "nearest")],
    program("any_size", any_size("bilinear", antialias=True), image=x(7, 2, 5)),
    *[
        row
        for sampling in SAMPLINGS
        for row in (
            case("ResizeBilinearGrad", grads=x(2, 7, 3, 2), original_image=x(2, 4, 5, 2), **sampling),
            case("ResizeBicubicGrad", grads=x(2, 7, 3, 2), original_image=x(2, 4, 5, 2), **sampling),
            case("ResizeNearestNeighborGrad", grads=x(2, 7, 3, 2), size=[4, 5], **sampling),
        )
    ],
    case(
        "ScaleAndTranslateGrad",
        grads=x(2, 3, 8, 2),
        original_image=x(2, 6, 4, 2),
        scale=[0.5, 2.0],
        translation=[0.0, 0.5],
    ),
    case("ResizeArea", images=x(2, 1, 6, 1), size=[3, 2], align_corners=True),
    case("ResizeArea", images=fed(np.float32([1, 2, np.nan, 4, 5, 6]).reshape(1, 1, 6, 1)), size=[1, 3]),
]
