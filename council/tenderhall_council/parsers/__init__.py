"""Reading models' answers by the contract of their step."""
