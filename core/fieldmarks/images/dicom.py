"""DICOM files as a format of Pillow's, through pydicom."""

from typing import Any

import numpy as np
from PIL import ImageFile

FORMAT = "DICOM"
HEAD_BYTES = 132


def is_dicom(head: bytes) -> bool:
    """What comes before the signature is free, and is often a TIFF's."""
    return head[128:HEAD_BYTES] == b"DICM"


class DicomImage(ImageFile.ImageFile):
    """Its size and mode come from the header. The pixels come from `values` alone."""

    format = FORMAT

    def _open(self) -> None:
        import pydicom

        assert self.fp is not None
        if not is_dicom(self.fp.read(HEAD_BYTES)):
            raise SyntaxError("not a DICOM file")
        self.fp.seek(0)
        self.header: Any = pydicom.dcmread(self.fp, stop_before_pixels=True)
        if not self.header.get("Rows"):
            raise OSError("it is a DICOM file without an image")
        self._size = (int(self.header.Columns), int(self.header.Rows))
        self._mode = "L" if self.header.PhotometricInterpretation.startswith("MONOCHROME") else "RGB"

    def values(self, *, windowed: bool) -> np.ndarray:
        """The first frame, `[height, width, channels]`, in the scanner's units and with high values bright.

        If it is to be `windowed` and the file says how to show it, they are that picture's bytes.
        """
        from pydicom import pixels

        header, stored = self.header, self._stored()
        if header.PhotometricInterpretation == "PALETTE COLOR":
            return pixels.apply_color_lut(stored, header)[..., :3]
        if self.mode == "RGB":
            return stored
        values = pixels.apply_modality_lut(stored, header)
        bits = header.get("BitsStored", 16)
        least = -(2 ** (bits - 1)) if header.get("PixelRepresentation") else 0
        ends = pixels.apply_modality_lut(np.array([least, least + 2**bits - 1]), header)
        if windowed and (header.get("VOILUTSequence") or header.get("WindowWidth")):
            values = self._shown(values)
            ends = np.array([0, 255])
        if header.PhotometricInterpretation == "MONOCHROME1":
            values = (ends.sum() - values).astype(values.dtype)
        return values[..., None]

    def _shown(self, values: np.ndarray) -> np.ndarray:
        from pydicom import pixels

        if tables := self.header.get("VOILUTSequence"):
            values, low, high = np.rint(values).astype(np.int32), 0, 2 ** tables[0].LUTDescriptor[2] - 1
        else:
            low, high = pixels.apply_windowing(np.array([-1e9, 1e9]), self.header)
        shown = (pixels.apply_voi_lut(values, self.header).astype(np.float64) - low) / (high - low)
        return np.rint(255 * shown).clip(0, 255).astype(np.uint8)

    def _stored(self) -> np.ndarray:
        import pydicom
        from pydicom import pixels

        assert self.fp is not None
        syntax = self.header.file_meta.TransferSyntaxUID
        if not pixels.get_decoder(syntax).is_available:
            raise OSError(f"its compression, {syntax.name}, needs: pip install python-gdcm")
        self.fp.seek(0)
        return pixels.pixel_array(pydicom.dcmread(self.fp), index=0)
