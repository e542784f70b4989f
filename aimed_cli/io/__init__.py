"""Reading images and labels; stage files; exports."""
