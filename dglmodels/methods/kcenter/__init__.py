"""K-Center (Sener and Savarese, 2018)."""
