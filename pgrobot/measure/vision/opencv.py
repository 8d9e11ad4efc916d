"""OpenCV, for the modules that cannot do without it. Import those only when a camera is used."""

from pgrobot.errors import UserError, install_advice

INSTALL = install_advice("camera")

try:
    import cv2
except ImportError as error:
    raise UserError(f"The camera needs OpenCV ({error}). {INSTALL}") from None

# One core is left for the messages that keep a robot walking.
cv2.setNumThreads(max(1, cv2.getNumberOfCPUs() - 1))

__all__ = ["cv2"]
