"""Pictures of flat things through a distorting lens, traced ray by ray with no product code."""

import cv2
import numpy as np

from pgrobot.measure.vision.lens import Lens

LENS = Lens(
    width_px=1280,
    height_px=720,
    focal_px=(900, 905),
    centre_px=(650, 352),
    distortion=(-0.22, 0.06, 0.001, -0.001, 0),
)
FLOOR_TAGS_M = {1: (0, 0.65), 2: (0, -0.65), 3: (2, 0.65), 4: (2, -0.65)}
OVERHEAD, SIDE, END = (1.0, -0.01, 2.4), (0.8, -1.6, 1.7), (-1.0, -0.2, 2.0)
FINE = 3  # rays across a pixel


def tag_cells(tag_id):
    family = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
    return np.pad(family.generateImageMarker(tag_id, 8), 1, constant_values=255)


class Scene:
    def __init__(self, place_m, target_m=(1, 0, 0), lens=LENS):
        self.lens, self.place_m = lens, np.array(place_m, float)
        ahead = np.subtract(target_m, self.place_m)
        right = np.cross(ahead, [0, 0, 1])
        axes = np.array([right, np.cross(ahead, right), ahead])
        self.rotation = axes / np.linalg.norm(axes, axis=1, keepdims=True)
        self.distortion = np.array(lens.distortion, float)

    def floor(self, places_m=FLOOR_TAGS_M, size_m=0.15):
        image = np.full((self.lens.height_px, self.lens.width_px), 110, np.uint8)
        for tag_id, place_m in places_m.items():
            image = self.tag(image, tag_id, (*place_m, 0), heading_rad=tag_id, size_m=size_m)
        return image

    def tag(self, image, tag_id, centre_m, heading_rad=0.0, pitch_rad=0.0, size_m=0.12):
        turn = cv2.Rodrigues(np.array([0, 0, heading_rad], float))[0]
        forward, left, _ = (turn @ cv2.Rodrigues(np.array([0, pitch_rad, 0], float))[0]).T
        return self.paper(image, tag_cells(tag_id), size_m / 8, centre_m, -left, -forward)

    def paper(self, image, cells, cell_m, centre_m, right, down, fine=FINE):
        """A copy of the image with a pattern in it."""
        rows, columns = cells.shape
        corner_m = centre_m - (columns * right + rows * down) * cell_m / 2
        to_camera = (
            self.rotation @ np.array([right * cell_m, down * cell_m, corner_m - self.place_m]).T
        )
        edges = np.mgrid[0:columns:5j, 0:rows:5j, 1:2].reshape(3, -1).T @ to_camera.T
        outline = cv2.projectPoints(
            edges, np.zeros(3), np.zeros(3), self.lens.matrix, self.distortion
        )
        outline = outline[0].reshape(-1, 2)
        x0, y0 = np.clip(outline.min(axis=0) - 3, 0, image.shape[::-1]).astype(int)
        x1, y1 = np.clip(outline.max(axis=0) + 4, 0, image.shape[::-1]).astype(int)
        image = image.copy()
        if x0 == x1 or y0 == y1:
            return image
        pixels = (np.mgrid[y0 * fine : y1 * fine, x0 * fine : x1 * fine] + 0.5) / fine - 0.5
        rays = cv2.undistortPoints(
            pixels[::-1].reshape(2, -1).T[:, None].copy(), self.lens.matrix, self.distortion,
            criteria=(3, 20, 1e-3),
        )  # fmt: skip
        on_paper = cv2.perspectiveTransform(rays, np.linalg.inv(to_camera))
        column, row = np.floor(on_paper.reshape(-1, 2).T).astype(int).reshape(2, *pixels.shape[1:])
        inside = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
        large = image[y0:y1, x0:x1].repeat(fine, axis=0).repeat(fine, axis=1)
        large[inside] = np.where(cells[row[inside], column[inside]], 220, 30)
        image[y0:y1, x0:x1] = cv2.resize(large, (x1 - x0, y1 - y0), interpolation=cv2.INTER_AREA)
        return image

    def walk(self, height_m=0.2, speed_m_s=0.4, frames=26, smear_m=0.0, floor=None):
        """Times and images, ten a second, of a tag that bobs and pitches along the runway."""
        floor = self.floor() if floor is None else floor
        for time_s in np.arange(frames) / 10:
            bob = np.sin(14 * time_s)
            exposures = [
                self.tag(floor, 0, (0.5 + speed_m_s * time_s + lag, 0.1, height_m + 0.004 * bob),
                         0.1, 0.06 * bob)
                for lag in (np.linspace(-0.5, 0.5, 5) * smear_m if smear_m else [0])
            ]  # fmt: skip
            yield (
                time_s,
                exposures[0]
                if not smear_m
                else (sum(map(np.uint16, exposures)) // 5).astype(np.uint8),
            )


def as_a_sensor_sees(image, seed=0):
    """Out of focus in linear light, which swells the white, then noisy."""
    light = cv2.GaussianBlur((image.astype(np.float32) / 255) ** 2, (0, 0), 0.8)
    cv2.setRNGSeed(seed)
    noise = cv2.randn(np.empty_like(light), 0, 3)
    return np.clip(255 * np.sqrt(light) + noise, 0, 255).astype(np.uint8)


def write_video(path, images, rate_hz=10):
    size_px = images[0].shape[::-1]
    codec = "MJPG" if str(path).endswith(".avi") else "mp4v"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), rate_hz, size_px)
    for image in images:
        writer.write(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
    writer.release()
