"""OpenCV's BOW classes. Only its contrib build has them, which `make bench` puts on the path."""

import cv2

BOWImgDescriptorExtractor = vars(cv2)["xfeatures2d"].BOWImgDescriptorExtractor
BOWKMeansTrainer = vars(cv2)["xfeatures2d"].BOWKMeansTrainer
