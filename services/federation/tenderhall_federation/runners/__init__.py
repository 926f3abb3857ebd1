"""Federation's side of its protocol with runners."""
