"""`./dev bench trees`: the models of scikit-learn, XGBoost and LightGBM."""
