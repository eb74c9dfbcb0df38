"""What people look at: terminal output, figures, the HTML report and the web view."""
