"""How the loops of any kind of model are compiled, and kept between runs."""
