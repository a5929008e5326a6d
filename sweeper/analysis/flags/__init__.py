"""Works out each row's status and flags, including those that keep a point from winning."""
