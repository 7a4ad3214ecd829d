"""Exports versions, and imports trees and cards."""
