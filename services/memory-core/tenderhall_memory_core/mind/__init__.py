"""What an agent makes of its own history: utility, decay, affect, goals and its narrative. All pure."""
