from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage


def write_dicom(path, pixels, kind="MONOCHROME2", bits=12, syntax=None, **tags):
    data = Dataset()
    data.file_meta, data.preamble = FileMetaDataset(), b"II*\0".ljust(128, b"\7")  # as many scanners write it
    data.file_meta.TransferSyntaxUID, data.SOPClassUID = ExplicitVRLittleEndian, SecondaryCaptureImageStorage
    data.set_pixel_data(pixels, kind, bits)
    data.update(tags)
    if syntax:
        data.compress(syntax)
    data.save_as(path, enforce_file_format=True)
    return path
