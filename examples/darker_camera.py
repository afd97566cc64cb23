"""Copy some photos as a darker camera that is out of focus would take them: python darker_camera.py PATH OUT"""

import sys
from pathlib import Path

import cv2

import augscope

path, out = map(Path, sys.argv[1:])
out.mkdir()
for sample in augscope.load_dataset(path):
    image = cv2.GaussianBlur(sample.image, (0, 0), 2) // 2
    cv2.imwrite(str(out / f"{Path(sample.name).stem}.png"), cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
