from tests.ops.table import case, program, x


def z(*shape):
    return x(*shape, dtype="complex64")


def round_trip(tf, signal):
    spectrum = tf.signal.stft(signal, 200, 50, 256)
    return tf.signal.inverse_stft(spectrum * 0.5, 200, 50, 256, tf.signal.inverse_stft_window_fn(50))


CASES = [
    *[case("FFT", input=z(2, length)) for length in (1, 7, 256, 400, 131)],
    *[case("RFFT", input=x(2, 300), fft_length=[length]) for length in (9, 256, 262, 300)],
    *[case("IRFFT", input=z(2, 140), fft_length=[length]) for length in (8, 9, 256, 270)],
    case("RFFT", input=x(2, 4096), fft_length=[4096]),
    case("IFFT", input=z(2, 3, 12)),
    *[case(op, input=z(2, 5, 6)) for op in ("FFT2D", "IFFT2D")],
    *[case(op, input=z(2, 3, 4, 5)) for op in ("FFT3D", "IFFT3D")],
    case("RFFT2D", input=x(2, 6, 7), fft_length=[5, 6]),
    case("RFFT3D", input=x(2, 3, 4, 5), fft_length=[3, 4, 5]),
    case("IRFFT2D", input=z(2, 5, 4), fft_length=[5, 6]),
    case("IRFFT3D", input=z(2, 3, 4, 3), fft_length=[3, 4, 5]),
    program("stft", lambda tf, signal: tf.abs(tf.signal.stft(signal, 400, 160, 400)), signal=x(2, 1000)),
    program("round_trip", round_trip, signal=x(2, 600)),
    program("round_trip_of_any_length", round_trip, signal=x(600)),
    program("dct", lambda tf, signal: tf.signal.dct(signal, norm="ortho"), signal=x(2, 40)),
    case("FFT", input=z(2, 0)),
]
