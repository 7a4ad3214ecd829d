"""What /v1 has served: its records and figures, the text that is kept, feedback, and the inbox."""
