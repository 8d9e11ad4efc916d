"""The camera meter: AprilTags on the floor and on the robot, and the lens that sees them."""
