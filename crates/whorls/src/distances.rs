//! Learned and physical distances between fields.
