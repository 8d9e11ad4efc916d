"""The half-ellipse trot of Kohl and Stone (ICRA 2004) and its kin, at one speed."""
