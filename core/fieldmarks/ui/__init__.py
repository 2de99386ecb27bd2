"""The dashboard's widgets and views. No other part of the package imports Streamlit."""
